<pool type="dir">
  <name>{{ name }}</name>
  <uuid>{{ uuid }}</uuid>
  <target>
    <path>{{ path }}</path>
  </target>
</pool>
