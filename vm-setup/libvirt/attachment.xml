<interface type="bridge">
  <source bridge="{{ attachment.network }}"/>
  <mac address="{{ attachment.mac }}"/>
  <model type="virtio"/>
</interface>
