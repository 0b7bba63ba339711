#include "tracker/cli/command.h"

int main(int argc, char** argv) { return shmwarden::RunCommandLine({argv + 1, argv + argc}); }
