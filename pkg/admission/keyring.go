package admission

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const (
	lifetime    = 365 * 24 * time.Hour
	renewBefore = lifetime / 3
	// backdate allows for an API server whose clock is behind ours.
	backdate = 24 * time.Hour
	// trustDelay is how long a renewed certificate is in the bundle before it is served.
	trustDelay = time.Hour
)

// secretEntries names the Secret's entries for the oldest certificate and for its successor.
var secretEntries = []string{"tls", "next"}

// keyPair is a self-signed certificate with its key.
type keyPair struct {
	tls.Certificate
	certPEM, keyPEM []byte
}

// keyring holds the certificates that the API server is to trust, oldest first.
type keyring []*keyPair

// parseKeyring skips what does not parse, which renewal then replaces.
func parseKeyring(data map[string][]byte) keyring {
	var ring keyring
	for _, entry := range secretEntries {
		if pair, err := parseKeyPair(data[entry+".crt"], data[entry+".key"]); err == nil {
			ring = append(ring, pair)
		}
	}
	return ring
}

func parseKeyPair(certPEM, keyPEM []byte) (*keyPair, error) {
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	return &keyPair{Certificate: certificate, certPEM: certPEM, keyPEM: keyPEM}, err
}

func (r keyring) secretData() map[string][]byte {
	data := map[string][]byte{}
	for i, pair := range r {
		data[secretEntries[i]+".crt"], data[secretEntries[i]+".key"] = pair.certPEM, pair.keyPEM
	}
	return data
}

func (r keyring) bundle() []byte {
	var bundle []byte
	for _, pair := range r {
		bundle = append(bundle, pair.certPEM...)
	}
	return bundle
}

// renewed drops what is of no more use, and adds a certificate if none will last.
func (r keyring) renewed(host string, now time.Time) (keyring, error) {
	r = slices.DeleteFunc(slices.Clone(r), func(pair *keyPair) bool {
		return now.After(pair.Leaf.NotAfter) || now.Before(pair.Leaf.NotBefore) || pair.Leaf.VerifyHostname(host) != nil
	})
	if len(r) > 0 && r[len(r)-1].Leaf.NotAfter.Sub(now) > renewBefore {
		return r, nil
	}
	pair, err := issue(host, now)
	if err != nil {
		return nil, err
	}
	return append(r[max(len(r)-1, 0):], pair), nil
}

// serving picks the newest certificate once it is trusted, or when there is no other left.
func (r keyring) serving(now time.Time) *tls.Certificate {
	oldest, newest := r[0], r[len(r)-1]
	if now.Sub(newest.Leaf.NotBefore) < backdate+trustDelay && now.Before(oldest.Leaf.NotAfter) {
		return &oldest.Certificate
	}
	return &newest.Certificate
}

func issue(host string, now time.Time) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "planwright-webhook"},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	return parseKeyPair(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM)
}
