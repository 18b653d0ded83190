package protocol

import (
	"bytes"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

func TestInvalidUTF8BreaksNoBatch(t *testing.T) {
	batchWith := func(text string) *PluginBatch {
		verdict := &Verdict{
			Labels:   map[string]string{text: text},
			Edits:    []*Edit{{Path: []string{"a", text}, Value: []byte("\xff")}},
			Decision: &Verdict_Deny{Deny: text},
		}
		return &PluginBatch{Messages: []*PluginMessage{{Id: 1}, {Id: 2, Body: &PluginMessage_Verdict{Verdict: verdict}}, {Id: 3}}}
	}
	encode := func(batch *PluginBatch) (encoded Batch) {
		for _, message := range batch.Messages {
			encoded = encoded.Append(message)
		}
		return encoded
	}
	const halfAPair = "\xed\xa0\x80"
	want := batchWith("\uFFFD")

	sent := new(PluginBatch)
	if err := proto.Unmarshal(encode(batchWith(halfAPair)), sent); err != nil || !proto.Equal(sent, want) {
		t.Errorf("sent %v, %v", sent, err)
	}
	received := new(PluginBatch)
	foreign := bytes.ReplaceAll(encode(batchWith("???")), []byte("???"), []byte(halfAPair))
	if err := (codec{}).Unmarshal(mem.BufferSlice{mem.SliceBuffer(foreign)}, received); err != nil || !proto.Equal(received, want) {
		t.Errorf("received %v, %v", received, err)
	}
}
