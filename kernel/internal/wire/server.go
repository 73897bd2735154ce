package wire

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"
)

// queueLength is how many requests wait here before more wait in the network.
const queueLength = 1024

// A Server is the kernel's end of a connection. It is safe for concurrent use.
type Server struct {
	// The authentic messages that have come on each channel.
	Shell, Control, Stdin chan *Message

	codec     *Codec
	refused   func(error)
	listeners []net.Listener

	subscribers, stdinPeers peerSet
	subscribed              chan struct{} // closed by the first subscriber
	publishing              sync.Mutex    // gives all subscribers one order
}

type peerSet struct {
	mu    sync.Mutex
	peers map[*peer]bool
}

func (s *peerSet) set(p *peer, member bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.peers == nil {
		s.peers = map[*peer]bool{}
	}
	if s.peers[p] = true; !member {
		delete(s.peers, p)
	}
}

func (s *peerSet) all() []*peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.peers))
}

// Listen opens the five sockets. Refused is told of each message that is dropped.
func Listen(c Connection, refused func(error)) (*Server, error) {
	s := &Server{
		Shell: make(chan *Message, queueLength), Control: make(chan *Message, queueLength), Stdin: make(chan *Message, queueLength),
		codec: NewCodec(c), refused: refused, subscribed: make(chan struct{}),
	}
	announce := sync.OnceFunc(func() { close(s.subscribed) })
	for _, socket := range []struct {
		port  int
		kind  zmq4.SocketType
		serve func(*peer)
	}{
		{c.Shell, zmq4.Router, func(p *peer) { s.queue(p, s.Shell) }},
		{c.IOPub, zmq4.Pub, func(p *peer) {
			defer s.subscribers.set(p, false)
			s.receive(p, func([][]byte) { // a subscription; subscribers filter topics themselves
				s.subscribers.set(p, true)
				announce()
			})
		}},
		{c.Control, zmq4.Router, func(p *peer) { s.queue(p, s.Control) }},
		{c.Stdin, zmq4.Router, func(p *peer) {
			s.stdinPeers.set(p, true)
			defer s.stdinPeers.set(p, false)
			s.queue(p, s.Stdin)
		}},
		{c.Heartbeat, zmq4.Router, func(p *peer) { s.receive(p, p.send) }},
	} {
		listener, err := c.listen(socket.port)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.listeners = append(s.listeners, listener)
		go s.accept(listener, socket.kind, socket.serve)
	}
	return s, nil
}

// Close stops listening. Whatever has been sent is already on its way.
func (s *Server) Close() {
	for _, listener := range s.listeners {
		_ = listener.Close() // nothing is left to lose
	}
}

func (s *Server) accept(listener net.Listener, kind zmq4.SocketType, serve func(*peer)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of files, most likely
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			defer func() {
				if cause := recover(); cause != nil { // zmq4 trusts the lengths in a handshake
					s.refused(fmt.Errorf("it is malformed: %v", cause))
				}
				_ = conn.Close()
			}()
			if p, err := shakeHands(conn, kind); err == nil {
				serve(p)
			}
		}()
	}
}

// receive passes on a peer's messages until it leaves.
func (s *Server) receive(p *peer, handle func(frames [][]byte)) {
	for {
		msg, err := p.conn.RecvMsg()
		if err != nil {
			if errors.Is(err, errTooLarge) {
				s.refused(errTooLarge)
			}
			return
		}
		if msg.Type != zmq4.CmdMsg {
			handle(msg.Frames)
		}
	}
}

func (s *Server) queue(p *peer, into chan<- *Message) {
	s.receive(p, func(frames [][]byte) {
		m, err := s.codec.Decode(frames)
		if err != nil {
			s.refused(err)
			return
		}
		m.from = p
		into <- m
	})
}

// Reply answers a request on the channel by which it came.
func (s *Server) Reply(request *Message, kind string, content any) {
	request.from.send(slices.Concat(request.route, s.codec.Encode(kind, request, nil, content)))
}

// Publish sends a message to every subscriber. Parent may be nil.
func (s *Server) Publish(parent *Message, kind string, content any) {
	frames := slices.Insert(s.codec.Encode(kind, parent, nil, content), 0, []byte(kind))
	s.publishing.Lock()
	defer s.publishing.Unlock()
	for _, p := range s.subscribers.all() {
		p.send(frames)
	}
}

// Subscribed is closed once there has been a subscriber.
func (s *Server) Subscribed() <-chan struct{} { return s.subscribed }

// Ask sends a message on the stdin channel to the client that made a request.
// It reports whether that client is connected there.
func (s *Server) Ask(request *Message, kind string, content any) bool {
	asked := false
	for _, p := range s.stdinPeers.all() {
		if p.identity() == request.from.identity() {
			p.send(slices.Concat(request.route, s.codec.Encode(kind, request, nil, content)))
			asked = true
		}
	}
	return asked
}
