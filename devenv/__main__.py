from devenv.cli.main import main

main(prog_name="devenv")
