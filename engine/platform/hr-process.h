/* This process, its parent and its children. */
#pragma once

#include <gio/gio.h>

/* The path of the running program, or NULL. */
char *hr_process_dup_program (void);
int hr_process_get_id (void);
int hr_process_get_parent_id (void);
gboolean hr_process_is_root (void);

/* Starts the running program again, even if its file has since been replaced. */
GSubprocess *hr_process_spawn_self (GSubprocessLauncher *launcher, const char *argument,
                                    GError **error);
/* What @launcher starts is asked to end when this process does. */
void hr_process_tie_children (GSubprocessLauncher *launcher);
/* Unlike g_subprocess_force_exit(), it lets @child clear up. */
void hr_process_ask_to_end (GSubprocess *child);
/* As the system does to one that takes too much memory. */
gboolean hr_process_was_killed (GSubprocess *child);

/* In a child: leaves Ctrl-C to the parent, and is the first to be ended if memory runs out. */
void hr_process_defer_to_parent (void);
void hr_process_die_with_parent (void);
/* Gives this process the parent's descriptor @file under the same number, or a sink if @discard. */
gboolean hr_process_take_parent_file (int file, gboolean writes, gboolean discard);

/* A write past the limit on file sizes then fails, so that it can be cleaned up. */
void hr_process_survive_file_limit (void);
/* And so does a write to a child that has died. */
void hr_process_survive_broken_pipe (void);
/* The first Ctrl-C or request to end cancels @cancellable, and a second ends the process. */
void hr_process_catch_interruption (GCancellable *cancellable);
/* For a program with a main loop: Ctrl-C, a request to end and a closed terminal call @func. */
void hr_process_on_interruption (GSourceFunc func, gpointer data);
/* If one was caught, dies of it, which tells a shell to stop its script too. */
void hr_process_pass_on_interruption (void);
