#include "engine/read/onnx/hr-sniff.h"

#include "engine/base/hr-error.h"

#define HEAD_BYTES 512
#define LFS_MAGIC "version https://git-lfs"
#define MAX_POINTER_BYTES 1024

static const char compressed[] = N_ ("This is a compressed file or an archive, not an ONNX model. "
                                     "Unpack it, and open the .onnx file inside.");
static const char pickled[] =
    N_ ("This is a Python pickle, such as an old PyTorch checkpoint, not an ONNX model. Load the "
        "model in PyTorch and save it with torch.onnx.export.");

static const struct
{
  gsize offset;
  const char *magic;
  const char *explanation;
} signatures[] = {
  { 0, LFS_MAGIC,
    N_ ("This is a Git LFS pointer, not the model itself. Run “git lfs pull” in its repository, or "
        "download the file directly.") },
  { 0, "\x80\2", pickled },
  { 0, "\x80\3", pickled },
  { 0, "\x80\4", pickled },
  { 0, "\x80\5", pickled },
  { 0, "GGUF",
    N_ ("This is a GGUF file, which holds weights but no graph. Download the model’s ONNX version, "
        "or export the original with torch.onnx.export.") },
  { 0, "\x89HDF",
    N_ ("This is an HDF5 file, such as a Keras model, not an ONNX model. Convert it with "
        "tf2onnx.") },
  { 0, "\x93NUMPY",
    N_ ("This is a NumPy array, not an ONNX model. Open the .onnx file that it belongs to.") },
  { 4, "TFL3",
    N_ ("This is a TensorFlow Lite model, not an ONNX model. Convert it with tf2onnx.") },
  { 4, "ORTM",
    N_ ("This is a model in ONNX Runtime’s own .ort format. Open the .onnx file that it was made "
        "from.") },
  { 0, "\x1f\x8b", compressed },
  { 0, "\x28\xb5\x2f\xfd", compressed },
  { 0, "\3757zXZ", compressed },
  { 0, "7z\xbc\xaf", compressed },
  { 0, "BZh", compressed },
  { 257, "ustar", compressed },
};

/* Pads @head, which has HEAD_BYTES + 1, with zeros. */
static void
read_head (const HrBlob *blob, char *head)
{
  memset (head, 0, HEAD_BYTES + 1);
  hr_blob_read (blob, 0, head, MIN (hr_blob_get_size (blob), HEAD_BYTES), NULL);
}

gboolean
hr_sniff_is_lfs_pointer (const HrBlob *blob)
{
  char head[HEAD_BYTES + 1];

  if (hr_blob_get_size (blob) > MAX_POINTER_BYTES)
    return FALSE;
  read_head (blob, head);
  return g_str_has_prefix (head, LFS_MAGIC);
}

/* Some downloaders make the whole file first, and fill it in later. */
static gboolean
ends_in_zeros (const HrBlob *blob)
{
  static const char zeros[32];
  char tail[sizeof zeros];
  guint64 size = hr_blob_get_size (blob);

  return size >= sizeof tail && hr_blob_read (blob, size - sizeof tail, tail, sizeof tail, NULL) &&
         memcmp (tail, zeros, sizeof tail) == 0;
}

const char *
hr_sniff_explain (const HrBlob *blob)
{
  char head[HEAD_BYTES + 1];
  const char *text = head;

  if (hr_blob_get_size (blob) == 0)
    return _ ("The file is empty. Download or export the model again.");
  read_head (blob, head);
  /* A 64-bit length, then JSON. The length can start like any other format. */
  if (memcmp (head + 4, "\0\0\0\0{", 5) == 0)
    return _ ("This is a safetensors file, which holds weights but no graph. Download the model’s "
              "ONNX version, or load it in PyTorch and save it with torch.onnx.export.");
  for (guint i = 0; i < G_N_ELEMENTS (signatures); i++)
    if (g_str_has_prefix (head + signatures[i].offset, signatures[i].magic))
      return _ (signatures[i].explanation);

  text += g_str_has_prefix (text, "\xef\xbb\xbf") ? 3 : 0;
  text += strspn (text, " \t\r\n");
  if (text[0] == '<' && (g_ascii_isalpha (text[1]) || text[1] == '!' || text[1] == '?'))
    return _ ("This is a web page (HTML or XML), not an ONNX model. Download the file through the "
              "page’s download or “raw” link.");
  if (text[0] == '{')
    return _ ("This is JSON text, not an ONNX model. If it came from a download, it may hold the "
              "server’s error message.");
  /* Exporters write the small IR version first. */
  if (head[0] != 0x08 || head[1] <= 0)
    return _ ("This is not an ONNX model. Export the network to ONNX, for example with "
              "torch.onnx.export.");
  if (ends_in_zeros (blob))
    return _ ("The file is truncated: its end is only zeros, as in an unfinished download. "
              "Download or copy it again.");
  return NULL;
}
