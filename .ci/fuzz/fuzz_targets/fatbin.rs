#![no_main]

warploom_fuzz::target!(fatbin);
