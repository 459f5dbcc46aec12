package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// Nothing renews a certificate by itself, and the mesh stops when it expires, so it lasts long.
const validity = 3650 * 24 * time.Hour

// authorityName marks an authority that was made here or by the chart.
const authorityName = "Sluice NATS authority"

// serverNames are those under which the servers are reached: by one another, by the services, from other namespaces,
// and through a port-forward. The chart's secrets.yaml has the same.
func serverNames(namespace string) []string {
	names := []string{"nats", "nats-0.nats", "nats-1.nats", "nats-2.nats", "localhost"}
	for _, domain := range []string{"", ".svc", ".svc.cluster.local"} {
		names = append(names, "nats."+namespace+domain, "*.nats."+namespace+domain)
	}
	return names
}

// A certificate is the one that the three servers share, with its key and its authority, in PEM.
type certificate struct{ authority, cert, key string }

// newCertificate forgets the authority's key, so that nobody can have a second certificate signed.
func newCertificate(namespace string) (certificate, error) {
	authorityKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificate{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificate{}, err
	}
	// The cluster's clock may be behind this one.
	from, until := time.Now().Add(-24*time.Hour), time.Now().Add(validity)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: authorityName}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		// OpenSSL tells two authorities of one name apart by this.
		SubjectKeyId: []byte(rand.Text()),
	}
	server := &x509.Certificate{
		Subject: pkix.Name{CommonName: "nats"}, NotBefore: from, NotAfter: until,
		DNSNames: serverNames(namespace), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature,
		// On a route, a server is also a client.
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	authorityDER, authorityErr := x509.CreateCertificate(rand.Reader, authority, authority, authorityKey.Public(),
		authorityKey)
	serverDER, serverErr := x509.CreateCertificate(rand.Reader, server, authority, key.Public(), authorityKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return certificate{
		authority: encode("CERTIFICATE", authorityDER),
		cert:      encode("CERTIFICATE", serverDER),
		key:       encode("PRIVATE KEY", keyDER),
	}, errors.Join(authorityErr, serverErr, keyErr)
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// decode leaves out what is no certificate.
func decode(text string) (all []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, cert)
		}
	}
	return all
}

func (s *Secrets) addCertificate() error {
	made, err := newCertificate(s.namespace)
	if err != nil {
		return err
	}
	s.set(tlsSecret, "ca.crt", made.authority)
	s.set(tlsSecret, "tls.crt", made.cert)
	s.set(tlsSecret, "tls.key", made.key)
	return nil
}

// ownAuthorities returns those that are trusted, or nil if the user has brought any of them.
func (s *Secrets) ownAuthorities() []*x509.Certificate {
	all := decode(s.values[tlsSecret]["ca.crt"])
	if slices.ContainsFunc(all, func(c *x509.Certificate) bool { return c.Subject.CommonName != authorityName }) {
		return nil
	}
	return all
}

// RenewCertificate has a new authority trusted beside the old, and keeps its certificate aside until Finish.
func (s *Secrets) RenewCertificate() error {
	if s.ownAuthorities() == nil {
		return fmt.Errorf("there is no Secret %s that Sluice has made; renew a certificate of your own with its "+
			"issuer, and restart NATS", tlsSecret)
	}
	if s.values[tlsSecret]["next.crt"] != "" {
		return errors.New("a new certificate is waiting already; restart NATS and the services, and then run " +
			"'sluice k8s renew finish'")
	}
	made, err := newCertificate(s.namespace)
	if err != nil {
		return err
	}
	s.set(tlsSecret, "ca.crt", strings.TrimSpace(s.values[tlsSecret]["ca.crt"])+"\n"+made.authority)
	s.set(tlsSecret, "next.crt", made.cert)
	s.set(tlsSecret, "next.key", made.key)
	return nil
}

// advanceCertificate puts a waiting certificate to use. The servers show the old one until they have restarted, so
// only a later call ends the trust in its authority.
func (s *Secrets) advanceCertificate() error {
	values := s.values[tlsSecret]
	if values["next.crt"] != "" {
		for _, part := range []string{".crt", ".key"} {
			s.set(tlsSecret, "tls"+part, values["next"+part])
			// An apply can empty a key of stringData, but not remove it.
			s.set(tlsSecret, "next"+part, "")
		}
		return nil
	}
	authorities, used := s.ownAuthorities(), decode(values["tls.crt"])
	if len(authorities) < 2 {
		return nil
	}
	for _, authority := range authorities {
		if len(used) > 0 && used[0].CheckSignatureFrom(authority) == nil {
			s.set(tlsSecret, "ca.crt", encode("CERTIFICATE", authority.Raw))
			return nil
		}
	}
	return fmt.Errorf("no authority in the Secret %s has signed its certificate", tlsSecret)
}
