<network>
  <name>{{ network.name }}</name>
  <uuid>{{ uuid }}</uuid>
  <metadata>
    <devenv:network xmlns:devenv="{{ label_namespace }}" lab="{{ label }}" revision="{{ revision }}"/>
  </metadata>
{% if not managed %}
  <forward mode="bridge"/>
  <bridge name="{{ network.name }}"/>
{% else %}
  <forward mode="nat"/>
  <bridge name="{{ network.name }}" stp="off" delay="0"/>
  <domain name="{{ lab.settings.cluster_domain }}" localOnly="yes"/>
{% if resolver %}
  <dns>
    <forwarder addr="{{ resolver }}"/>
  </dns>
{% endif %}
{% for subnet in network.subnets %}
  <ip family="ipv{{ subnet.cidr.version }}" address="{{ subnet.gateway }}" prefix="{{ subnet.cidr.prefixlen }}">
    <dhcp>
      <range start="{{ subnet.first_lease }}" end="{{ subnet.last_lease }}"/>
@reservations@
{% if network.name == "provisioning" %}
      {# Ironic's DHCP server is on this network too; a node must boot whichever answers first. #}
      <bootp file="{{ lab.boot_server }}/boot.ipxe"/>
{% endif %}
    </dhcp>
  </ip>
{% endfor %}
{% endif %}
</network>
