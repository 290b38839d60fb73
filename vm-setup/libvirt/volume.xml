<volume>
  <name>{{ disk.volume }}</name>
  <capacity>{{ disk.size_bytes }}</capacity>
  <allocation>0</allocation>
  <target>
    <format type="{{ disk.format }}"/>
    <permissions>
      <mode>0644</mode>
      <owner>{{ uid }}</owner>
      <group>{{ gid }}</group>
    </permissions>
  </target>
</volume>
