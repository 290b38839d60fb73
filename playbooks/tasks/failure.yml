- name: Keep the words of the task that failed
  ansible.builtin.copy:
    content: "{{ ansible_failed_result | to_json }}"
    dest: "{{ failure_file }}"
    mode: "0600"

- name: Fail
  ansible.builtin.fail:
