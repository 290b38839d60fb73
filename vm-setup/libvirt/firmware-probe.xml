{# Never defined: libvirt is only asked for the command line that it would use, which names the firmware. #}
<domain type="qemu">
  <name>firmware-probe</name>
  <memory unit="MiB">64</memory>
  <os firmware="efi">
    <firmware>
      <feature name="secure-boot" enabled="no"/>
    </firmware>
    <type arch="x86_64" machine="q35">hvm</type>
  </os>
  <features>
    <acpi/>
  </features>
</domain>
