# ansible.builtin has no module for zypper.
- name: Install the packages
  ansible.builtin.command:
    argv: "{{ ['zypper', '--non-interactive', 'install', '--no-recommends'] + names }}"
  environment:
    ZYPP_LOCK_TIMEOUT: "300"
  register: zypper
  changed_when: "'Nothing to do' not in zypper.stdout"
  # 102 and 103 advise a reboot or a restart; 106 means that a repository was skipped.
  failed_when: zypper.rc not in [0, 102, 103, 106]
