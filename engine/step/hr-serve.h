#pragma once

/* Runs and the debugger start the calling program again. So main() must begin with this, which
 * returns at once unless the process is such a child. */
void hr_serve_if_child (int argc, char **argv);
