//! Preloaded into a process, this makes each flush sleep for as many milliseconds as the file that
//! `SLOW_DISK_FILE` names says. It flushes nothing: no test cuts the power.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::time::Duration;
use std::{env, fs, thread};

#[unsafe(no_mangle)]
extern "C" fn fsync(_: c_int) -> c_int {
    let text = env::var_os("SLOW_DISK_FILE").and_then(|file| fs::read_to_string(file).ok());
    thread::sleep(Duration::from_millis(text.and_then(|text| text.parse().ok()).unwrap_or(0)));
    0
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(file: c_int) -> c_int {
    fsync(file)
}
