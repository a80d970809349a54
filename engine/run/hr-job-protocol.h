/* How a parent and its child talk. The job comes on standard input as a GVariant. The child answers
 * with lines, each a GVariant in text, whose type says what it is. */
#pragma once

#define HR_CHILD_ARGUMENT "--headroom-child"
#define HR_DEBUGGER_ARGUMENT "--headroom-debugger"
#define HR_RANK_ARGUMENT "--headroom-rank" /* a child of mpirun, which has the three files */
#define HR_CHILD_MESSAGES_FD 3
#define HR_CHILD_OUTPUTS_FD 4 /* a file in memory, so nothing is left behind */

/* The parent's id, the model's path, the plan's text, the folders for inputs and for saving, ONNX
 * Runtime and its file (each empty for none), random_weights, repeat, want_steps, eager,
 * keeps_outputs, checks_outputs, crops_inputs, and the bytes of the HrProgramOptions. */
#define HR_JOB_FORMAT "(i^ays^ay^ay^ay^aybubbbbb@ay)"
#define HR_JOB_LENT_FORMAT "(i^&ay&s^&ay^&ay^&ay^&aybubbbbb@ay)"
#define HR_JOB_TYPE "(iaysayayayaybubbbbbay)"

#define HR_MESSAGE_PROGRESS "(ds)"
#define HR_MESSAGE_ERROR "(sis)" /* domain, code and text */
/* HrRunResult's fields in order, and then the outputs. */
#define HR_MESSAGE_RESULT "(sdtttstta(utd)a(ttttd)ua(uaxt))"
