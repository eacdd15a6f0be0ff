//! Builds LuaJIT as a plain interpreter, with the changes in [`patches`].

mod patches;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// With `NO_UNWIND` a Lua error jumps straight to its handler. The system's unwinder would
/// abort at the first Rust frame, since the server is built with `panic = "abort"`.
const DEFINES: &str = "-DLUAJIT_DISABLE_JIT -DLUAJIT_DISABLE_FFI -DLUAJIT_DISABLE_BUFFER \
    -DLUAJIT_DISABLE_PROFILE -DLUAJIT_DISABLE_VMEVENT -DLUAJIT_NO_UNWIND";

fn main() {
    println!("cargo:rerun-if-changed=build");
    let optimized = env::var("OPT_LEVEL").is_ok_and(|level| level != "0");
    let level = if optimized { "-O2" } else { "-O0" };
    let options = format!("{level} -fomit-frame-pointer -fno-stack-protector {DEFINES}");

    // `luajit_src` takes no compiler options, but its makefile reads them from the environment.
    #[allow(unsafe_code)]
    // SAFETY: a build script has only this thread.
    unsafe {
        env::set_var("CCOPT", &options);
    }
    let artifacts = luajit_src::Build::new().debug(false).build();

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let archive = artifacts.lib_dir().join("libluajit.a");
    for (file, edits) in patches::FILES {
        let source = out.join("luajit-build/src").join(file);
        patch(&source, edits);
        replace_object(&archive, &source, &options);
    }
    artifacts.print_cargo_metadata();
}

fn patch(source: &Path, edits: &[patches::Edit]) {
    let mut text = fs::read_to_string(source).expect("LuaJIT's sources are readable");
    for edit in edits {
        let matches = text.matches(edit.find).count();
        assert_eq!(matches, 1, "{:?} in {}", edit.find, source.display());
        text = text.replace(edit.find, &edit.replace.replace('@', edit.find));
    }
    fs::write(source, text).expect("LuaJIT's sources are writable");
}

fn replace_object(archive: &Path, source: &Path, options: &str) {
    let object = source.with_extension("o");
    let mut tools = cc::Build::new();
    let mut compiler = tools.warnings(false).get_compiler().to_command();
    compiler.args(options.split_whitespace());
    run(compiler.arg("-c").arg(source).arg("-o").arg(&object));
    run(tools.get_archiver().arg("rs").arg(archive).arg(&object));
}

fn run(command: &mut Command) {
    let succeeded = command.status().is_ok_and(|status| status.success());
    assert!(succeeded, "{command:?} failed");
}
