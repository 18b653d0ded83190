package protocol

import (
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Batch is the encoding of a message that is one list in field 1: a HostBatch,
// a PluginBatch or an Observed. Two of a kind are joined by concatenation.
type Batch []byte

// Append encodes one more element. Invalid UTF-8 in its strings becomes U+FFFD.
func (b Batch) Append(element proto.Message) Batch {
	size := proto.Size(element)
	grown := slices.Grow(b, 1+protowire.SizeBytes(size))
	grown = protowire.AppendVarint(protowire.AppendTag(grown, 1, protowire.BytesType), uint64(size))
	grown, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(grown, element)
	if err != nil {
		return protowire.AppendBytes(protowire.AppendTag(b, 1, protowire.BytesType), encodeRepaired(element))
	}
	return grown
}

// Observed returns a message that is encoded as b, a batch of exchanges.
func (b Batch) Observed() *Observed {
	observed := new(Observed)
	observed.ProtoReflect().SetUnknown([]byte(b))
	return observed
}

// codec is gRPC's own, except that it sends a [Batch] as it is, and that one
// string with invalid UTF-8 does not end the stream for all who share it.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	if batch, ok := v.(Batch); ok {
		return mem.BufferSlice{mem.SliceBuffer(batch)}, nil
	}
	message := v.(proto.Message)
	encoded, err := proto.Marshal(message)
	if err != nil {
		encoded = encodeRepaired(message)
	}
	return mem.BufferSlice{mem.SliceBuffer(encoded)}, nil
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	// gRPC's pool would clear a whole megabyte for a batch of a few frames.
	buffer := data.MaterializeToBuffer(mem.NopBufferPool{})
	defer buffer.Free()
	message, encoded := v.(proto.Message), buffer.ReadOnlyData()
	if proto.Unmarshal(encoded, message) == nil {
		return nil
	}
	return proto.Unmarshal(repairEncoded(encoded, message.ProtoReflect().Descriptor(), maxRepairDepth), message)
}
