# One unreachable repository must not stop an installation that does not need it.
- name: Refresh the package lists
  ansible.builtin.apt:
    update_cache: true
    update_cache_retries: 1
    install_recommends: false
    lock_timeout: 300
  failed_when: false

- name: Install the packages without starting their services
  ansible.builtin.apt:
    name: "{{ names }}"
    state: present
    install_recommends: false
    fail_on_autoremove: true
    policy_rc_d: 101
    lock_timeout: 300
  environment:
    NEEDRESTART_SUSPEND: "1"
