// One driver for every core: sim IMAGE DUMP CALL_PC [+wait=N] [+limit=CYCLES] [+trace=FILE]
// Times the last call, from the jal at CALL_PC to the instruction after it, both seen at one stage.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include "Vtop.h"
#include "Vtop__Dpi.h"
#include "verilated.h"

static const uint32_t SIZE = 1 << 26, EXIT = 0x80000000u;
static uint32_t ram[SIZE / 4];
static bool finished;

static void fail(const char *why, uint32_t value) {
    fprintf(stderr, "%s: 0x%x\n", why, value);
    exit(1);
}

int bus_read(int address) {
    if (uint32_t(address) >= SIZE) fail("read outside memory", address);
    return ram[address / 4];
}

void bus_write(int address, int data, int lanes) {
    if (uint32_t(address) == EXIT) { finished = true; return; }
    if (uint32_t(address) >= SIZE) fail("write outside memory", address);
    uint32_t mask = 0;
    for (int lane = 0; lane < 4; lane++) if (lanes >> lane & 1) mask |= 0xffu << 8 * lane;
    ram[address / 4] = (ram[address / 4] & ~mask) | (data & mask);
}

static const char *option(int argc, char **argv, const char *name, const char *otherwise) {
    for (int i = 4; i < argc; i++)
        if (!strncmp(argv[i], name, strlen(name))) return argv[i] + strlen(name);
    return otherwise;
}

int main(int argc, char **argv) {
    if (argc < 4) fail("usage: sim IMAGE DUMP CALL_PC; arguments given", argc - 1);
    FILE *file = fopen(argv[1], "rb");
    const size_t length = file ? fread(ram, 1, SIZE, file) : 0;
    if (!length) fail("cannot read the image", 0);
    fclose(file);
    const uint32_t call = strtoul(argv[3], nullptr, 0);
    const long limit = atol(option(argc, argv, "+limit=", "2000000000"));
    const char *trace_name = option(argc, argv, "+trace=", nullptr);
    FILE *trace = trace_name ? fopen(trace_name, "w") : nullptr;

    Vtop top;
    top.wait_states = atoi(option(argc, argv, "+wait=", "0"));
    long start = -1, stop = -1, instructions = 0;
    const clock_t began = clock();
    for (long cycle = 0; !finished; cycle++) {
        if (cycle > limit) fail("no exit within the limit; last pc", top.pc);
        top.rst = cycle > 0 && cycle < 8;  // an edge, for asynchronous resets
        top.clk = 0;
        top.eval();
        if (top.retire && cycle >= 8) {
            if (top.pc == call) start = cycle, stop = -1, instructions = 0;
            if (start >= 0 && stop < 0) {
                if (top.pc < call) fail("trapped or jumped into the start-up code", top.pc);
                if (trace) fprintf(trace, "%ld %x\n", cycle - start, top.pc);
                if (top.pc == call + 4) stop = cycle;
                else instructions++;
            }
        }
        if (cycle == 0) continue;
        top.clk = 1;
        top.eval();
    }
    if (stop < 0) fail("exited before the call returned", call);
    printf("%ld %ld %.6f\n", stop - start, instructions,
           double(clock() - began) / CLOCKS_PER_SEC);
    if (trace) fclose(trace);
    file = fopen(argv[2], "wb");
    if (!file) fail("cannot write the dump", 0);
    fwrite(ram, 1, length, file);
    return fclose(file);
}
