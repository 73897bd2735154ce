package wire

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

// FuzzDecode takes the frames after the signature, joined by NUL bytes.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"msg_id":"1","msg_type":"execute_request"}`+"\x00{}\x00{}\x00"+`{"code":"1 + 1"}`+"\x00buffer"), uint8(0))
	f.Add([]byte(`{"msg_id":1}`+"\x00null\x00[]\x00{"), uint8(3))
	f.Add([]byte(delimiter), uint8(1))
	f.Fuzz(func(t *testing.T, joined []byte, tamperedIndex uint8) {
		connection := Connection{Key: "key", Scheme: "hmac-sha256"}
		codec, parts := NewCodec(connection), bytes.Split(joined, []byte{0})
		if _, err := codec.Decode(parts); err == nil {
			t.Fatal("frames without a signature were accepted")
		}
		frames := append([][]byte{[]byte("route"), []byte(delimiter), codec.sign(parts[:min(4, len(parts))])}, parts...)
		message, err := codec.Decode(frames)
		if err != nil {
			return
		}
		if message.Header.ID == "" || message.Header.Type == "" || !json.Valid(message.Content) || !json.Valid(message.Metadata) {
			t.Errorf("a malformed message was accepted: %+v", message)
		}
		if _, err := codec.Decode(frames); err == nil {
			t.Error("a replay was accepted")
		}
		tampered, index := slices.Clone(frames), 2+int(tamperedIndex)%5
		tampered[index] = append(slices.Clone(tampered[index]), ' ')
		if _, err := NewCodec(connection).Decode(tampered); err == nil {
			t.Errorf("a change to frame %d was accepted", index)
		}
		reply, err := NewCodec(connection).Decode(codec.Encode("reply", message, nil, nil))
		if err != nil || reply.Parent != message.Header {
			t.Errorf("the reply is %+v (error %v), expected the parent %+v", reply, err, message.Header)
		}
	})
}
