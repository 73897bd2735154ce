// Package pbkdf2 holds the twin of crypto/pbkdf2 (RFC 8018).
package pbkdf2

import (
	"crypto/hmac"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"hash"
	"math"
)

func Key[Hash hash.Hash](h func() Hash, password string, salt []byte, iter, keyLength int) ([]byte, error) {
	if keyLength <= 0 {
		return nil, errors.New("pbkdf2: keyLength must be larger than 0")
	}
	mac := hmac.New(func() hash.Hash { return h() }, []byte(password))
	if int64((keyLength-1)/mac.Size()) >= math.MaxUint32 {
		return nil, errors.New("pbkdf2: keyLength too long")
	}
	var key []byte
	for n := uint32(1); len(key) < keyLength; n++ {
		block := make([]byte, mac.Size())
		link := binary.BigEndian.AppendUint32(append([]byte(nil), salt...), n)
		for range max(iter, 1) {
			mac.Reset()
			mac.Write(link)
			link = mac.Sum(link[:0])
			subtle.XORBytes(block, block, link)
		}
		key = append(key, block...)
	}
	return key[:keyLength], nil
}
