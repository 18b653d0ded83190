package protocol

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxRepairDepth is more than any message on the stream nests.
const maxRepairDepth = 16

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// encodeRepaired encodes a copy of a message with its strings made valid.
func encodeRepaired(message proto.Message) []byte {
	message = proto.Clone(message)
	repair(protoreflect.ValueOfMessage(message.ProtoReflect()))
	encoded, _ := proto.Marshal(message) // Nothing else in proto3 can fail to encode.
	return encoded
}

func repair(value protoreflect.Value) protoreflect.Value {
	switch v := value.Interface().(type) {
	case string:
		return protoreflect.ValueOfString(valid(v))
	case protoreflect.Message:
		for field, member := range v.Range {
			v.Set(field, repair(member))
		}
	case protoreflect.List:
		for i := range v.Len() {
			v.Set(i, repair(v.Get(i)))
		}
	case protoreflect.Map:
		for key, member := range v.Range {
			v.Clear(key)
			defer v.Set(repair(key.Value()).MapKey(), repair(member)) // not while ranging
		}
	}
	return value
}

// repairEncoded makes the strings of an encoded message valid. JavaScript's
// encoder, for one, lets half a surrogate pair through.
func repairEncoded(encoded []byte, message protoreflect.MessageDescriptor, depth int) []byte {
	var repaired []byte
	for len(encoded) > 0 && depth > 0 {
		number, wireType, size := protowire.ConsumeField(encoded)
		if size < 0 {
			break
		}
		if field := message.Fields().ByNumber(number); field != nil && wireType == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(encoded)
			content, _ := protowire.ConsumeBytes(encoded[tagSize:])
			if field.Kind() == protoreflect.StringKind {
				content = []byte(valid(string(content)))
			} else if field.Kind() == protoreflect.MessageKind {
				content = repairEncoded(content, field.Message(), depth-1)
			}
			repaired = protowire.AppendBytes(append(repaired, encoded[:tagSize]...), content)
		} else {
			repaired = append(repaired, encoded[:size]...)
		}
		encoded = encoded[size:]
	}
	return append(repaired, encoded...)
}
