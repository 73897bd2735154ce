package wire

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"slices"
	"sync"
	"time"
)

// Version is the version of the messaging protocol.
const Version = "5.4"

const delimiter = "<IDS|MSG>"

var hashes = map[string]func() hash.Hash{"hmac-sha256": sha256.New, "hmac-sha512": sha512.New}

// A Header identifies a message.
type Header struct {
	ID       string `json:"msg_id"`
	Type     string `json:"msg_type"`
	Session  string `json:"session"`
	Username string `json:"username"`
	Date     string `json:"date"`
	Version  string `json:"version"`
}

// A Message is one that has been received and found authentic.
type Message struct {
	Header, Parent    Header
	Metadata, Content json.RawMessage

	rawHeader []byte   // goes back unchanged, as the parent of answers
	route     [][]byte // the frames before the delimiter
	from      *peer
}

// A Codec signs and checks the messages of one connection. It is safe for concurrent use.
type Codec struct {
	key     []byte
	hash    func() hash.Hash
	session string

	mu   sync.Mutex
	seen map[[16]byte]struct{} // never forgotten, or an old message could be replayed
}

// NewCodec returns the codec for a connection that [ReadConnection] accepts.
func NewCodec(c Connection) *Codec {
	return &Codec{key: []byte(c.Key), hash: hashes[c.Scheme], session: rand.Text(), seen: map[[16]byte]struct{}{}}
}

func (c *Codec) sign(parts [][]byte) []byte {
	if len(c.key) == 0 {
		return nil
	}
	mac := hmac.New(c.hash, c.key)
	for _, part := range parts {
		mac.Write(part)
	}
	return hex.AppendEncode(nil, mac.Sum(nil))
}

// Encode returns the frames of a new message from the delimiter on. Parent may be nil.
func (c *Codec) Encode(kind string, parent *Message, metadata, content any) [][]byte {
	header := Header{rand.Text(), kind, c.session, "runnel", time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"), Version}
	parts := [][]byte{marshal(header), marshal(nil), marshal(metadata), marshal(content)}
	if parent != nil {
		parts[1] = parent.rawHeader
	}
	return append([][]byte{[]byte(delimiter), c.sign(parts)}, parts...)
}

func marshal(value any) []byte {
	if value == nil {
		return []byte("{}")
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // messages hold only strings, integers, and lists and maps of them
	}
	return data.Bytes()
}

// Decode refuses a message that is malformed, wrongly signed, or has been decoded before.
func (c *Codec) Decode(frames [][]byte) (*Message, error) {
	at := slices.IndexFunc(frames, func(frame []byte) bool { return string(frame) == delimiter })
	if at < 0 || len(frames) < at+6 {
		return nil, errors.New("it lacks some of the frames of a message")
	}
	signature, parts := frames[at+1], frames[at+2:at+6]
	if !hmac.Equal(signature, c.sign(parts)) {
		return nil, errors.New("its signature is wrong")
	}
	if len(signature) > 0 && !c.firstSight(signature) {
		return nil, errors.New("it is a replay")
	}
	m := &Message{Metadata: parts[2], Content: parts[3], rawHeader: parts[0], route: frames[:at]}
	for i, into := range []any{&m.Header, &m.Parent, &struct{}{}, &struct{}{}} {
		if err := json.Unmarshal(parts[i], into); err != nil {
			return nil, fmt.Errorf("it is malformed: %w", err)
		}
	}
	if m.Header.ID == "" || m.Header.Type == "" {
		return nil, errors.New("its header lacks msg_id or msg_type")
	}
	return m, nil
}

func (c *Codec) firstSight(signature []byte) bool {
	var digest [16]byte
	_, _ = hex.Decode(digest[:], signature[:2*len(digest)]) // it equals one of ours
	c.mu.Lock()
	defer c.mu.Unlock()
	_, seen := c.seen[digest]
	c.seen[digest] = struct{}{}
	return !seen
}
