subdir('proxy')
