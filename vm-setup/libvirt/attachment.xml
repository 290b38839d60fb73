<interface type="bridge">
  <source bridge="{{ leg.network }}"/>
  <mac address="{{ leg.mac }}"/>
  <model type="virtio"/>
</interface>
