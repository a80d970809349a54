/* How a debugger and its child talk, over a socket. A message is its size and a GVariant; an empty
 * one asks the child to pause. Both ends are one program, so plain structs go as their bytes. */
#pragma once

#include "engine/eager/hr-debugger.h"

#define HR_CHANNEL_PROGRESS "(ds)"

/* Takes a floating @message, or NULL. FALSE if the other end is gone. */
gboolean hr_channel_send (int socket, GVariant *message);
/* FALSE if the other end is gone. @message gets NULL for an empty one. */
gboolean hr_channel_receive (int socket, GVariant **message);

/* The first order to a child carries @model's fingerprint, for it to check the file. */
GVariant *hr_order_pack (const HrOrder *self, const HrModel *model, gboolean is_first);
/* Reads the model if @model points to NULL. */
HrOrder *hr_order_unpack (GVariant *message, HrModel **model, GError **error);
HrOutcome *hr_outcome_new (void);
GVariant *hr_outcome_pack (const HrOutcome *self);
HrOutcome *hr_outcome_unpack (GVariant *message);
