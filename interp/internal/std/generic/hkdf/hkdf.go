// Package hkdf holds the twins of crypto/hkdf (RFC 5869).
package hkdf

import (
	"crypto/hmac"
	"errors"
	"hash"
)

func Extract[H hash.Hash](h func() H, secret, salt []byte) ([]byte, error) {
	mac := hmac.New(func() hash.Hash { return h() }, salt)
	mac.Write(secret)
	return mac.Sum(nil), nil
}

func Expand[H hash.Hash](h func() H, pseudorandomKey []byte, info string, keyLength int) ([]byte, error) {
	if keyLength > 255*h().Size() {
		return nil, errors.New("hkdf: requested key length too large")
	}
	mac := hmac.New(func() hash.Hash { return h() }, pseudorandomKey)
	key := make([]byte, 0, keyLength)
	var block []byte
	for n := byte(1); len(key) < keyLength; n++ {
		mac.Reset()
		mac.Write(append(append(block, info...), n))
		block = mac.Sum(nil)
		key = append(key, block[:min(len(block), keyLength-len(key))]...)
	}
	return key, nil
}

func Key[Hash hash.Hash](h func() Hash, secret, salt []byte, info string, keyLength int) ([]byte, error) {
	extracted, err := Extract(h, secret, salt)
	if err != nil {
		return nil, err
	}
	return Expand(h, extracted, info, keyLength)
}
