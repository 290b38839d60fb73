# Variables: `names`, the packages to install, the `command` that does so, and `failure_file`, which gets the result of
# a task that failed.
- name: Install missing packages, and change nothing else
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Install with the host's package manager
      block:
        - name: Install with apt
          ansible.builtin.include_tasks: tasks/apt.yml
          when: command[0] == "apt-get"

        # ansible.builtin has no module for zypper, and those for dnf need Python bindings that a system may lack.
        - name: Install with dnf or zypper
          ansible.builtin.command:
            argv: "{{ command }}"
          environment:
            ZYPP_LOCK_TIMEOUT: "300"
          when: command[0] != "apt-get"
          register: result
          changed_when: true
          # zypper's 102 and 103 advise a reboot or a restart; 106 means that a repository was skipped.
          failed_when: result.rc not in [0, 102, 103, 106]
      rescue:
        - name: Report the failure
          ansible.builtin.include_tasks: tasks/failure.yml
