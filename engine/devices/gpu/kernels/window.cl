/* Convolution, pooling, and the patches of a convolution that becomes a product. A thread takes one
 * channel of one output pixel, and its neighbours the next channels. */
enum { OUT, IN, SECOND, BIAS };

typedef struct
{
  i64 image, channel, p[3];
  i64 out, second; /* offsets */
} Pixel;

typedef struct
{
  int inside, in_padding;
  i64 in, second; /* offsets along the spatial axes */
  i64 flat;       /* among the input's pixels */
} Tap;

FUNCTION void
find_pixel (const HrGpuWindowArgs *args, i64 item, Pixel *pixel)
{
  pixel->channel = take_position (&item, args->channels);
  pixel->out = pixel->channel * args->channel_strides[OUT];
  pixel->second = pixel->channel * args->channel_strides[SECOND];
  for (int i = 2; i >= 0; i--)
    {
      pixel->p[i] = take_position (&item, args->axes[i].out_size);
      pixel->out += pixel->p[i] * args->axes[i].out_stride;
      pixel->second += pixel->p[i] * args->axes[i].second_stride;
    }
  pixel->image = item;
  pixel->out += item * args->batch_strides[OUT];
  pixel->second += item * args->batch_strides[SECOND];
}

FUNCTION Tap
find_tap (const HrGpuWindowArgs *args, const Pixel *pixel, i64 index)
{
  Tap tap = { 1, 1, 0, 0, 0 };
  i64 spacing = 1;

  for (int i = 2; i >= 0; i--)
    {
      HrWindowAxis axis = args->axes[i];
      i64 j = axis.size > 1 ? take_position (&index, axis.size) : 0;
      i64 position = pixel->p[i] * axis.stride + j * axis.dilation - axis.pad;

      if (args->transposed)
        {
          position = pixel->p[i] - j * axis.dilation + axis.pad;
          if (position >= 0 && take_position (&position, axis.stride) != 0)
            tap.inside = 0;
        }
      tap.inside &= position >= 0 && position < axis.in_size;
      tap.in_padding &= position < axis.in_size + axis.pad_end;
      tap.in += position * axis.in_stride;
      tap.second += j * axis.second_stride;
      tap.flat = args->column_major ? tap.flat * axis.in_size + position : tap.flat + position * spacing;
      spacing *= axis.in_size;
    }
  return tap;
}

#define INPUT(channel) LOAD (in, IN, pixel.image * args.batch_strides[IN] + (channel) * args.channel_strides[IN] + tap.in)
#define WINDOW_KERNEL KERNEL (Memory out, Memory in, Memory second, Memory bias, const HrGpuWindowArgs args)

#ifdef CONV
WINDOW_KERNEL
{
  i64 outputs = args.channels / args.groups, inputs = args.in_channels / args.groups;

  FOR_EACH (item, args.count)
  {
    Pixel pixel;

    find_pixel (&args, item, &pixel);
    i64 group = pixel.channel, member = take_position (&group, outputs);
    i64 outer = args.batch_strides[SECOND], inner = args.channel_strides[SECOND];
    i64 filter = args.transposed ? group * inputs * outer + member * inner : pixel.channel * outer;
    Total total = start_total (IS_PRESENT (BIAS) ? LOAD (bias, BIAS, pixel.channel * args.batch_strides[BIAS]) : 0);

    for (i64 index = 0; index < args.taps; index++)
      {
        Tap tap = find_tap (&args, &pixel, index);

        for (i64 c = 0; tap.inside && c < inputs; c++)
          take_in (&total, HR_MAP_ADD, INPUT (group * inputs + c) * LOAD (second, SECOND, filter + c * (args.transposed ? outer : inner) + tap.second));
      }
    STORE (out, OUT, pixel.out, total.value);
  }
}
#endif

#ifdef UNFOLD
/* The output has a channel for each tap of each of the input's channels. */
WINDOW_KERNEL
{
  FOR_EACH (item, args.count)
  {
    Pixel pixel;

    find_pixel (&args, item, &pixel);
    i64 channel = pixel.channel;
    Tap tap = find_tap (&args, &pixel, take_position (&channel, args.taps));

    STORE (out, OUT, pixel.out, tap.inside ? INPUT (channel) : 0);
  }
}
#endif

#ifdef POOL
WINDOW_KERNEL
{
  i64 op = args.op == HR_REDUCE_MAX ? HR_MAP_MAX : HR_MAP_ADD;

  FOR_EACH (item, args.count)
  {
    Pixel pixel;

    find_pixel (&args, item, &pixel);
    Total total = start_total (get_neutral (op));
    i64 divisor = 0, position = -1;

    for (i64 index = 0; index < args.taps; index++)
      {
        Tap tap = find_tap (&args, &pixel, index);
        Value x;

        divisor += args.count_pad ? tap.in_padding : tap.inside;
        if (!tap.inside)
          continue;
        x = INPUT (pixel.channel);
        if (position < 0 || compare (x, total.value) > 0)
          position = (pixel.image * args.channels + pixel.channel) * args.in_pixels + tap.flat;
        take_in (&total, op, x);
      }
    STORE (out, OUT, pixel.out, args.op == HR_REDUCE_MEAN && divisor > 0 ? total.value / (Value) divisor : total.value);
    if (IS_PRESENT (SECOND))
      STORE_POSITION (second, SECOND, pixel.second, position);
  }
}
#endif
