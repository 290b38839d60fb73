{% if address.version == 4 %}
      <host mac="{{ mac }}" name="{{ hostname }}" ip="{{ address }}"/>
{% else %}
      <host id="00:03:00:01:{{ mac }}" name="{{ hostname }}" ip="{{ address }}"/>
{% endif %}
