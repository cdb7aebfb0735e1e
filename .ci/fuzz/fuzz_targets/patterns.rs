#![no_main]

warploom_fuzz::target!(patterns);
