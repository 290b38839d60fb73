# Variables: `names`, the packages to install, and `failure_file`, which gets the result of a task that failed.
- name: Install missing packages, and change nothing else
  hosts: localhost
  connection: local
  gather_facts: true
  gather_subset: ["!all", "!min", "pkg_mgr"]
  tasks:
    - name: Install with the host's package manager
      block:
        - name: Run the tasks for {{ ansible_facts.pkg_mgr }}
          ansible.builtin.include_tasks: tasks/{{ ansible_facts.pkg_mgr }}.yml
      rescue:
        - name: Report the failure
          ansible.builtin.include_tasks: tasks/failure.yml
