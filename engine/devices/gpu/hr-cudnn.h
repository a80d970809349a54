/* Convolutions by cuDNN. The caller has made its context current. */
#pragma once

#include "engine/devices/hr-kernel.h"

typedef struct _HrCudnn HrCudnn;

/* Without cuDNN, the result declines everything. */
HrCudnn *hr_cudnn_new (gpointer stream);
void hr_cudnn_free (HrCudnn *self);
/* As HrDriver's convolve. */
gboolean hr_cudnn_convolve (HrCudnn *self, const HrKernel *kernel, float beta);
