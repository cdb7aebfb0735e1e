// What the programs of this folder share.
#pragma once
#include <algorithm>
#include <string>

#include "../../silicon/hopper/hopper.cuh"

inline uint32_t noise(uint32_t seed, size_t index) {
    return draw(seed, 2 * index, 0, 0xFFFF) << 16 | draw(seed, 2 * index + 1, 0, 0xFFFF);
}

struct Words : Input<uint32_t> {
    explicit Words(const std::vector<uint32_t> &words) : Input(words.size(), [&](size_t i) { return words[i]; }) {}
    // Random, but for the bits outside `mask`.
    Words(size_t count, uint32_t seed, uint32_t mask = ~0u) : Input(count, [=](size_t i) { return noise(seed, i) & mask; }) {}
};

// Prints a case's checksum. If $DUMP names a folder, its words go to a file there.
inline void conclude(const std::string &name, Output<uint32_t> &out) {
    out.fetch();
    uint32_t hash = 2166136261u;
    for (uint32_t word : out.values) hash = (hash ^ word) * 16777619u, hash ^= hash >> 15;
    printf("%08x %s\n", hash, name.c_str());
    if (const char *folder = getenv("DUMP"))
        if (FILE *file = fopen((folder + ("/" + name)).c_str(), "wb"))
            fwrite(out.values.data(), 4, out.values.size(), file), fclose(file);
}
