{% set hardware = node.hardware %}
{% set secure = hardware.boot_mode == "UEFISecureBoot" %}
<domain type="{{ lab.domain_type }}">
  <name>{{ node.domain }}</name>
  <uuid>{{ node.uuid }}</uuid>
  <metadata>
    <devenv:node xmlns:devenv="{{ label_namespace }}" lab="{{ label }}" revision="{{ revision }}"/>
  </metadata>
  <memory unit="MiB">{{ node.memory_mib }}</memory>
  <vcpu>{{ hardware.target_node_vcpus }}</vcpu>
  <os>
{% if node.is_uefi %}
    <loader readonly="yes" secure="{{ 'yes' if secure else 'no' }}" type="pflash">{{ firmware.code(secure=secure) }}</loader>
    <nvram template="{{ firmware.variables(secure=secure) }}"/>
{% else %}
    <loader readonly="yes" type="rom">{{ firmware.bios }}</loader>
    <bios useserial="yes"/>
{% endif %}
    <type arch="x86_64" machine="q35">hvm</type>
    <boot dev="network"/>
    <boot dev="hd"/>
  </os>
  <features>
    <acpi/>
    <apic/>
{% if node.bmc.is_redfish %}
    {# Secure Boot needs it, and the BMC may switch that on. #}
    <smm state="on"/>
{% endif %}
  </features>
{% if lab.domain_type == "kvm" %}
  <cpu mode="host-passthrough"/>
{% elif lab.agent == "small" %}
  {# Every vector extension left out is one that the guest cannot make QEMU emulate slowly. #}
  <cpu mode="custom" check="none"><model>Nehalem</model></cpu>
{% else %}
  <cpu mode="maximum"/>
{% endif %}
  <devices>
{% for disk in node.disks %}
    <disk type="file" device="disk">
      <driver name="qemu" type="{{ disk.format }}" cache="unsafe" discard="unmap"/>
      <source file="{{ lab.layout.pool / disk.volume }}">
{% if private %}
        {# QEMU runs as the disk's owner already; libvirt would hand the disk to root afterwards. #}
        <seclabel model="dac" relabel="no"/>
{% endif %}
      </source>
      <target dev="{{ disk.target }}" bus="{{ disk.bus }}"/>
      <serial>{{ disk.serial }}</serial>
    </disk>
{% endfor %}
{% if hardware.vm_disk_bus == "scsi" %}
    <controller type="scsi" model="{{ hardware.vm_scsi_model }}"/>
{% endif %}
{% for nic in node.nics %}
{% if nic.network == "trunk" %}
    <interface type="udp">
      <source address="127.0.0.1" port="{{ node.trunk_ports[0] }}">
        <local address="127.0.0.1" port="{{ node.trunk_ports[1] }}"/>
      </source>
{% else %}
    <interface type="network">
      <source network="{{ nic.network }}"/>
{% endif %}
      <mac address="{{ nic.mac }}"/>
      <model type="{{ hardware.vm_nic_model }}"/>
{% if not (loop.first and lab.has_nic_rom(node)) %}
      {# Only the provisioning NIC boots. #}
      <rom enabled="no"/>
{% endif %}
    </interface>
{% endfor %}
    <serial type="pty">
      <log file="{{ console_log }}" append="on"/>
    </serial>
{% if hardware.vm_guest_agent %}
    <channel type="unix">
      <target type="virtio" name="org.qemu.guest_agent.0"/>
    </channel>
{% endif %}
{% if hardware.vm_tpm_emulator %}
    <tpm model="tpm-tis">
      <backend type="emulator" version="2.0"/>
    </tpm>
{% endif %}
{% if hardware.vm_rng %}
    <rng model="virtio">
      <backend model="random">/dev/urandom</backend>
    </rng>
{% endif %}
{% if not private %}
    <graphics type="vnc" autoport="yes" listen="127.0.0.1"/>
{% endif %}
    <controller type="usb" model="none"/>
    <memballoon model="none"/>
  </devices>
</domain>
