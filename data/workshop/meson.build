foreach name : ['page.js', 'room.js', 'seat', 'seat.js', 'style.css']
  teaching_data += import('fs').copyfile(name, install: true,
    install_dir: get_option('datadir') / 'headroom' / 'workshop',
  )
endforeach
