//! `freshwire gl view`, and `freshwire gl serve` with it.

use std::fs;

use crate::host::Host;

const RED_SQUARE: &str =
    "v 0 0 0 1 0 0\r\nv 1 0 0 1 0 0\r\nv 1 1 0 1 0 0\r\nv 0 1 0 1 0 0\r\nf -4 -3 -2 -1\r\n";

#[test]
fn a_broken_model_is_reported_by_line_before_anything_is_dialled() {
    let host = Host::new();
    host.write("broken.obj", format!("{RED_SQUARE}f 1 2 7\r\n"));
    host.run("gl view broken.obj nobody", "")
        .failed_with("broken.obj: line 6: there is no vertex 7");
    host.run("gl view missing.obj nobody", "").failed_with("cannot read missing.obj");
}

#[test]
#[ignore = "needs an X display"]
fn a_model_reaches_numbered_files_and_overwrites_none() {
    let host = Host::new();
    host.write("square.obj", RED_SQUARE);
    for path in ["local", "network"] {
        let mut serve =
            host.start("gl serve --png-dir frames --ticket-file ticket --exit-when-idle --json");
        serve.wait_for_status("listening");
        let view = format!(
            "gl view square.obj @ticket --path {path} --size 40x30 --degrees-per-second 0 --frames 3"
        );
        host.run(&view, "").succeeded();
        let pictures = serve.finish().succeeded().lines();
        let last = &pictures.last().unwrap()["programs"][0];
        assert_eq!((&last["frames"], &last["primitives_sent"]), (&3.into(), &6.into()));
    }
    assert_eq!(fs::read_dir(host.file("frames")).unwrap().count(), 6);

    let bytes = fs::read(host.file("frames/frame-000006.png")).unwrap();
    let mut rgb = [0; 40 * 30 * 3];
    png::Decoder::new(std::io::Cursor::new(bytes))
        .read_info()
        .unwrap()
        .next_frame(&mut rgb)
        .unwrap();
    let pixels = rgb.as_chunks::<3>().0;
    assert!(matches!(pixels[15 * 40 + 20], [128..=255, 0, 0]), "{:?}", pixels[15 * 40 + 20]);
    assert!(matches!(pixels[0], [0..64, _, _]));
}
