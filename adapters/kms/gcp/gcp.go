// Package gcp wraps keys with symmetric keys in Google Cloud KMS.
//
// A key id is a key's resource name, or the name of a key in the configured key
// ring. A wrapped key is the ciphertext in base64. The context is the additional
// authenticated data. That is not logged, so it is also the request's reason.
package gcp

import (
	"context"
	"encoding/base64"
	"hash/crc32"
	"net/url"
	"regexp"
	"time"

	"cloud.google.com/go/auth"
	kms "cloud.google.com/go/kms/apiv1"
	"cloud.google.com/go/kms/apiv1/kmspb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/holonomy-go/holonomy/ports"
)

const (
	callTimeout        = 20 * time.Second
	attempts           = 5
	maxCiphertextBytes = 8 << 10
	maxReasonBytes     = 512
)

// Options configure a [KMS]. The zero value is ready to use.
type Options struct {
	// Endpoint is an https:// URL, or a host and a port. One on loopback is an
	// emulator, which is reached with neither TLS nor credentials.
	Endpoint string
	// KeyRing is projects/<project>/locations/<location>/keyRings/<ring>. If it
	// is set, a key's short name will do, and keys outside it are refused.
	KeyRing string
	// Credentials replace the Application Default Credentials.
	Credentials *auth.Credentials
}

// A KMS is a [ports.KMS].
type KMS struct {
	client  *kms.KeyManagementClient
	ring    string
	timeout time.Duration
}

// New finds the credentials, and does not wait for the service. The caller must close the KMS.
func New(ctx context.Context, opts Options) (*KMS, error) {
	if opts.KeyRing != "" && !ringForm.MatchString(opts.KeyRing) {
		return nil, ports.Errorf(ports.ErrInvalid, "%.200q is not a key ring; write projects/<project>/locations/<location>/keyRings/<ring>", opts.KeyRing)
	}
	client, err := connect(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &KMS{client, opts.KeyRing, callTimeout}, nil
}

// Close closes the connection.
func (k *KMS) Close() error { return k.client.Close() }

// Wrap implements [ports.KMS].
func (k *KMS) Wrap(ctx context.Context, keyID string, key []byte, bound ports.KeyContext) (string, error) {
	master, err := parseKeyID(keyID, k.ring)
	if err != nil {
		return "", err
	}
	request := &kmspb.EncryptRequest{
		Name: master.name + master.version, Plaintext: key, PlaintextCrc32C: checksum(key),
		AdditionalAuthenticatedData: bound.Bytes(), AdditionalAuthenticatedDataCrc32C: checksum(bound.Bytes()),
	}
	var out *kmspb.EncryptResponse
	err = k.call(ctx, bound, func(ctx context.Context) (err error) {
		if out, err = k.client.Encrypt(ctx, request); err != nil {
			return err
		}
		verified := out.GetVerifiedPlaintextCrc32C() && (out.GetVerifiedAdditionalAuthenticatedDataCrc32C() || bound == ports.KeyContext{})
		if !verified || !master.hasVersion(out.GetName()) || !intact(out.GetCiphertext(), out.GetCiphertextCrc32C()) {
			return errGarbled
		}
		return nil
	})
	if err != nil {
		return "", failure(ctx, toEncrypt, master, err)
	}
	return base64.StdEncoding.EncodeToString(out.GetCiphertext()), nil
}

// otherProviders matches text outside the alphabet of base64, and the ways that
// the ciphertexts of AWS KMS begin.
var otherProviders = regexp.MustCompile(`[^A-Za-z0-9+/=]|^AQI[CD]AH`)

// Unwrap implements [ports.KMS].
func (k *KMS) Unwrap(ctx context.Context, keyID, wrapped string, bound ports.KeyContext) ([]byte, error) {
	master, err := parseKeyID(keyID, k.ring)
	if err != nil {
		return nil, err
	}
	if otherProviders.MatchString(wrapped) {
		return nil, ports.Errorf(ports.ErrDenied,
			"the key was not wrapped by Cloud KMS; set kms.provider to the KMS that wrapped it")
	}
	ciphertext, err := base64.StdEncoding.Strict().DecodeString(wrapped)
	if err != nil || len(ciphertext) == 0 || len(ciphertext) > maxCiphertextBytes {
		return nil, ports.Errorf(ports.ErrCorrupt, "the wrapped key is damaged: it is cut short or too long")
	}
	// The service takes no version here: it finds that in the ciphertext.
	request := &kmspb.DecryptRequest{
		Name: master.name, Ciphertext: ciphertext, CiphertextCrc32C: checksum(ciphertext),
		AdditionalAuthenticatedData: bound.Bytes(), AdditionalAuthenticatedDataCrc32C: checksum(bound.Bytes()),
	}
	var out *kmspb.DecryptResponse
	err = k.call(ctx, bound, func(ctx context.Context) (err error) {
		if out, err = k.client.Decrypt(ctx, request); err == nil && !intact(out.GetPlaintext(), out.GetPlaintextCrc32C()) {
			clear(out.GetPlaintext())
			return errGarbled
		}
		return err
	})
	if err != nil {
		return nil, failure(ctx, toDecrypt, master, err)
	}
	return out.GetPlaintext(), nil
}

// call repeats a request, which changes nothing in the service, while another try may help.
func (k *KMS) call(ctx context.Context, bound ports.KeyContext, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, k.timeout)
	defer cancel()
	if bound != (ports.KeyContext{}) {
		reason := "identity=" + url.QueryEscape(bound.Identity) + "&purpose=" + url.QueryEscape(bound.Purpose) + "&dataset=" + url.QueryEscape(bound.Dataset)
		ctx = metadata.AppendToOutgoingContext(ctx, "x-goog-request-reason", reason[:min(len(reason), maxReasonBytes)])
	}
	backoff := gax.Backoff{Initial: 200 * time.Millisecond, Multiplier: 2}
	for attempt := 1; ; attempt++ {
		limited, cancel := context.WithTimeout(ctx, k.timeout/3)
		err := request(limited)
		cancel()
		if err == nil || attempt == attempts || !transient(err) || gax.Sleep(ctx, backoff.Pause()) != nil {
			return err
		}
	}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) *wrapperspb.Int64Value {
	return wrapperspb.Int64(int64(crc32.Checksum(data, castagnoli)))
}

func intact(data []byte, sum *wrapperspb.Int64Value) bool {
	return len(data) > 0 && sum != nil && sum.GetValue() == checksum(data).GetValue()
}
