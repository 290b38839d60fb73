# Variables: `daemon` (a key of `daemons`), the `user` who must reach it, that user's `uid`, and `failure_file`.
- name: Start a daemon, and let the user reach it
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    daemons:
      docker: { units: [docker.socket, docker.service], sockets: [/run/docker.sock] }
      podman: { units: [podman.socket], sockets: [/run/podman, /run/podman/podman.sock] }
      libvirt:
        units: "{{ modular_libvirt if libvirt_is_modular else ['virtlogd.socket', 'libvirtd.service'] }}"
        sockets: [/run/libvirt/libvirt-sock, /run/libvirt/virtqemud-sock]
    modular_libvirt: [virtlogd.socket, virtqemud.socket, virtnetworkd.socket, virtstoraged.socket, virtproxyd.socket]
    libvirt_is_modular: "{{ '/etc/systemd/system/sockets.target.wants/virtqemud.socket' is exists }}"
  tasks:
    - name: Start it and open its sockets
      block:
        - name: Start its units
          ansible.builtin.systemd_service:
            name: "{{ item }}"
            state: started
          loop: "{{ daemons[daemon].units }}"
          when: "'/run/systemd/system' is directory"

        # polkit asks for this group, and sees a new member at once.
        - name: Put the user in libvirt's group
          ansible.builtin.user:
            name: "{{ user }}"
            groups: [libvirt]
            append: true
          when: daemon == "libvirt" and uid != 0

        # Unlike a group, this needs no new login, and ends when the socket does.
        - name: Give the user access to its sockets
          ansible.builtin.command:
            argv: [setfacl, --modify, "user:{{ uid }}:{{ 'x' if item is directory else 'rw' }}", "{{ item }}"]
          loop: "{{ daemons[daemon].sockets }}"
          when: uid != 0 and item is exists
          changed_when: true
      rescue:
        - name: Report the failure
          ansible.builtin.include_tasks: tasks/failure.yml
