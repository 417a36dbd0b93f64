<rasterrenderer type="paletted" band="{{ band }}" opacity="1" alphaBand="-1">
  <colorPalette>
    {% for code, colour, label in classes %}
    <paletteEntry value="{{ code }}" color="{{ colour[:7] }}" alpha="{{ (colour[7:] or 'ff') | int(base=16) }}" label="{{ label }}"/>
    {% endfor %}
  </colorPalette>
</rasterrenderer>
