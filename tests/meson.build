foreach part : ['unit', 'integration', 'fuzz', 'interop', 'bench']
  subdir(part)
endforeach
