{% set left, width, row = 170, 640, 20 %}
{% set height = row * (steps | length + 3) %}
<svg xmlns="http://www.w3.org/2000/svg" width="{{ left + width + 70 }}" height="{{ height }}" font-family="sans-serif" font-size="12">
  <rect width="100%" height="100%" fill="white"/>
  <text x="8" y="{{ row }}" font-weight="bold">{{ title }}: {{ "%.1f" | format(total) }} s. The critical path is red.</text>
{% for step in steps %}
{% set y = row * (loop.index + 1) %}
{% set x = left + width * step.start / total %}
{% set length = [width * step.seconds / total, 1] | max %}
  <text x="{{ left - 8 }}" y="{{ y + 11 }}" text-anchor="end">{{ step.name }}</text>
  <rect x="{{ x | round(1) }}" y="{{ y }}" width="{{ length | round(1) }}" height="14" fill="{{ '#d1495b' if step.critical else '#8da9c4' }}"/>
  <text x="{{ (x + length + 4) | round(1) }}" y="{{ y + 11 }}" fill="#555">{{ "%.1f" | format(step.seconds) }} s</text>
{% endfor %}
</svg>
