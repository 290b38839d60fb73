# Variables: `iptables_rules`, `firewalld_rules` and `own_interfaces` (see devenv/backends/firewall.py), whether the rules
# are `wanted`, the `comment` that marks them, and `failure_file`. The rules of an older lab have no `own_interfaces`.
- name: Add or remove a lab's firewall rules
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    zone: "{{ 'libvirt' if 'libvirt' in firewalld.stdout.split() else 'trusted' }}"
    option: "--{{ ('change' if item.key == 'interface' else 'add') if wanted else 'remove' }}-{{ item.key }}="
  tasks:
    - name: Change the rules
      block:
        # Also beside firewalld: Docker has iptables drop what crosses a bridge.
        - name: Change the rules of iptables
          ansible.builtin.iptables:
            state: "{{ 'present' if wanted else 'absent' }}"
            action: insert
            wait: "10"
            comment: "{{ comment }}"
            ip_version: "{{ item.family }}"
            table: "{{ item.table | default('filter') }}"
            chain: "{{ item.chain }}"
            in_interface: "{{ item.in_interface | default(omit) }}"
            out_interface: "{{ item.out_interface | default(omit) }}"
            source: "{{ item.source | default(omit) }}"
            destination: "{{ item.destination | default(omit) }}"
            protocol: "{{ item.protocol | default(omit) }}"
            destination_ports: "{{ item.ports | default(omit) }}"
            ctstate: "{{ item.states | default(omit) }}"
            jump: "{{ item.jump | default('ACCEPT') }}"
          loop: "{{ iptables_rules }}"

        - name: Ask for the zones of firewalld, if it runs
          ansible.builtin.command: firewall-cmd --get-zones
          register: firewalld
          changed_when: false
          failed_when: false
          when: "'/usr/bin/firewall-cmd' is exists"

        # ansible.builtin has no module for firewalld. A host without libvirt has no zone that lets nodes boot.
        - name: Change the rules of firewalld
          ansible.builtin.command:
            argv: "{{ ['firewall-cmd', '--zone=' ~ zone] + item.value | map('regex_replace', '^', option) | list }}"
          loop: "{{ firewalld_rules | dict2items }}"
          when: firewalld.rc | default(1) == 0
          register: change
          changed_when: true
          failed_when: wanted and change.rc != 0

        - name: Change the saved rules of firewalld, to which a reload returns
          ansible.builtin.command:
            argv: "{{ ['firewall-cmd', '--permanent', '--zone=' ~ zone] + item.value | map('regex_replace', '^', option) | list }}"
          loop: "{{ firewalld_rules | combine({'interface': own_interfaces | default([])}) | dict2items }}"
          when: firewalld.rc | default(1) == 0 and item.value | length > 0
          register: change
          changed_when: true
          failed_when: wanted and change.rc != 0
      rescue:
        - name: Report the failure
          ansible.builtin.include_tasks: tasks/failure.yml
