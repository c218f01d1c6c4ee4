foreach part : ['unit', 'integration', 'fuzz', 'interop', 'released', 'bench']
  subdir(part)
endforeach
