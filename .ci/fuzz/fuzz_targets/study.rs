#![no_main]

warploom_fuzz::target!(study);
