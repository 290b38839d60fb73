<domainsnapshot>
  <memory snapshot="external" file="{{ file }}"/>
  <disks>
{% for disk in disks %}
    <disk name="{{ disk }}" snapshot="no"/>
{% endfor %}
  </disks>
</domainsnapshot>
