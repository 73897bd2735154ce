package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

const (
	// MaxMessageSize is the size in bytes of the largest message that is accepted.
	MaxMessageSize = 64 << 20

	// patience is how long a peer may take to shake hands or to accept a message.
	// One that takes longer is disconnected, and ZeroMQ then connects it anew.
	patience = 5 * time.Second
)

// A peer is one client's connection to one socket. zmq4's own sockets are not
// used, since one stalled subscriber freezes them and closing loses messages.
type peer struct {
	link *link
	conn *zmq4.Conn

	sending sync.Mutex
}

func shakeHands(conn net.Conn, kind zmq4.SocketType) (*peer, error) {
	p := &peer{link: &link{Conn: conn, in: bufio.NewReader(conn), unread: greetingSize}}
	_ = conn.SetDeadline(time.Now().Add(patience)) // a closed connection fails below
	var err error
	if p.conn, err = zmq4.Open(p.link, null.Security(), kind, nil, true, nil); err != nil {
		return nil, err
	}
	return p, conn.SetDeadline(time.Time{})
}

// identity is the same on all the sockets of one client.
func (p *peer) identity() string { return p.conn.Peer.Meta["Identity"] }

func (p *peer) send(frames [][]byte) {
	p.sending.Lock()
	defer p.sending.Unlock()
	_ = p.link.SetWriteDeadline(time.Now().Add(patience))
	err := p.conn.SendMsg(zmq4.NewMsgFrom(frames...))
	if err == nil {
		err = p.link.flush()
	}
	if err != nil {
		_ = p.link.Close() // its reader sees to the rest
	}
	_ = p.link.SetWriteDeadline(time.Time{})
}

// The framing of ZMTP 3.
const (
	greetingSize       = 64
	moreFlag, longFlag = 1, 2
	frameCost          = 64 // counted for each frame, so that empty ones are limited too
)

// A link sits below zmq4. It gathers the frames of a message into one write,
// and checks their sizes, for which zmq4 would allocate whatever they claim.
type link struct {
	net.Conn
	in      *bufio.Reader
	unread  uint64 // bytes up to the next frame
	message uint64 // its size so far

	mu  sync.Mutex
	out []byte
}

func (l *link) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out = append(l.out, p...)
	return len(p), nil
}

func (l *link) flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.out) == 0 {
		return nil
	}
	_, err := l.Conn.Write(l.out)
	l.out = nil
	return err
}

func (l *link) Read(p []byte) (int, error) {
	err := l.flush() // the handshake waits for an answer to what it wrote
	if err == nil && l.unread == 0 {
		err = l.checkFrame()
	}
	if err != nil {
		return 0, err
	}
	n, err := l.in.Read(p[:min(uint64(len(p)), l.unread)])
	l.unread -= uint64(n)
	return n, err
}

func (l *link) checkFrame() error {
	header, err := l.in.Peek(2)
	if err != nil {
		return err
	}
	size := uint64(header[1])
	if header[0]&longFlag != 0 {
		if header, err = l.in.Peek(9); err != nil {
			return err
		}
		size = binary.BigEndian.Uint64(header[1:])
	}
	if l.message += min(size, MaxMessageSize) + frameCost; l.message > MaxMessageSize {
		return errTooLarge
	}
	if header[0]&moreFlag == 0 {
		l.message = 0
	}
	l.unread = uint64(len(header)) + size
	return nil
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxMessageSize>>20)
