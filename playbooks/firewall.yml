# Variables: `iptables_rules` and `firewalld_rules` (see devenv/backends/firewall.py), whether they are `wanted`,
# the `comment` that marks them, and `failure_file`. Only the rich rules of firewalld are saved, or a reload would drop them.
- name: Add or remove a lab's firewall rules
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    zone: "{{ 'libvirt' if 'libvirt' in firewalld.stdout.split() else 'trusted' }}"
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
          vars:
            option: "--{{ ('change' if item.key == 'interface' else 'add') if wanted else 'remove' }}-{{ item.key }}="
          loop: "{{ firewalld_rules | dict2items }}"
          when: firewalld.rc | default(1) == 0
          register: change
          changed_when: true
          failed_when: wanted and change.rc != 0

        - name: Change the saved rules of firewalld
          ansible.builtin.command:
            argv: "{{ ['firewall-cmd', '--permanent', '--zone=' ~ zone] + rules | map('regex_replace', '^', option) | list }}"
          vars:
            rules: "{{ firewalld_rules['rich-rule'] }}"
            option: "--{{ 'add' if wanted else 'remove' }}-rich-rule="
          when: firewalld.rc | default(1) == 0
          register: change
          changed_when: true
          failed_when: wanted and change.rc != 0
      rescue:
        - name: Report the failure
          ansible.builtin.include_tasks: tasks/failure.yml
