/* A sharding as ONNX's multi-device annotations. */
#pragma once

#include "engine/rules/hr-shapes.h"
#include "engine/shard/hr-sharding.h"

#define HR_ONNX_CONFIGURATION "headroom"
#define HR_FIRST_IR_WITH_DEVICES 11

/* An input or output of a node that is being written. */
typedef struct
{
  const char *name;   /* in the file */
  const char *tensor; /* the one that it is, or is a chunk of */
  gboolean is_output;
} HrOnnxPort;

/* A DeviceConfigurationProto. */
GByteArray *hr_onnx_encode_configuration (const HrSharding *sharding);
/* Appends a NodeDeviceConfigurationProto to @node, unless it only works out shapes. @ports holds
 * HrOnnxPort. @shapes, which is NULL in a loop, says which lengths are fixed. */
void hr_onnx_annotate_node (GByteArray *node, const HrSharding *sharding, const GArray *ports,
                            const HrShapes *shapes);
