- name: Install the packages
  ansible.builtin.dnf:
    name: "{{ names }}"
    state: present
    install_weak_deps: false
    lock_timeout: 300
    # libvirt's headers are in a repository that is off by default.
    enablerepo: "{{ ['crb', 'codeready-builder-for-rhel-*-x86_64-rpms'] if 'libvirt-devel' in names else [] }}"
