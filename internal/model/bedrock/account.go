package bedrock

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// An account is what AWS's variables and files say, for one region.
type account struct {
	region, endpoint string
	// credentials are fetched at their first use, and renewed before they expire.
	credentials aws.CredentialsProvider
	signer      *v4.Signer
}

// accounts has an *account for each region that a model names, since a provider lasts only one call.
var accounts sync.Map

// accountIn returns the account for a region or, if that is empty, for the region of AWS's settings.
func accountIn(region string) (*account, error) {
	known, _ := accounts.Load(region)
	if a, ok := known.(*account); ok {
		return a, nil
	}
	ctx := context.Background()
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(region), awsconfig.WithLogger(logging.Nop{}),
		awsconfig.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }))
	switch {
	case err != nil:
		return nil, &fault.Error{
			Code: sluicev1.CodeAuthRequired, Cause: fault.Quoted(err),
			Detail: "AWS's settings cannot be read; check AWS_PROFILE, the other AWS_ variables and ~/.aws",
		}
	case config.CheckRegion(settings.Region) != nil:
		return nil, fault.Detailed(sluicev1.CodeInternalError,
			"it has no valid AWS region; set region or AWS_REGION to one, such as ap-northeast-2")
	}
	a := &account{
		region: settings.Region, endpoint: endpointOf(ctx, settings), credentials: settings.Credentials,
		signer: v4.NewSigner(),
	}
	accounts.Store(region, a)
	return a, nil
}

// endpointOf returns Bedrock's address as AWS's clients find it. The variables come before the profile.
func endpointOf(ctx context.Context, settings aws.Config) string {
	service, domain := "bedrock-runtime", "amazonaws.com"
	var fips aws.FIPSEndpointState
	for _, source := range settings.ConfigSources {
		s, ok := source.(interface {
			GetServiceBaseEndpoint(context.Context, string) (string, bool, error)
			GetUseFIPSEndpoint(context.Context) (aws.FIPSEndpointState, bool, error)
		})
		if !ok {
			continue
		}
		if address, found, _ := s.GetServiceBaseEndpoint(ctx, "Bedrock Runtime"); found {
			return address
		}
		if fips == aws.FIPSEndpointStateUnset {
			fips, _, _ = s.GetUseFIPSEndpoint(ctx)
		}
	}
	if settings.BaseEndpoint != nil {
		return *settings.BaseEndpoint
	}
	if fips == aws.FIPSEndpointStateEnabled {
		service += "-fips"
	}
	switch {
	case strings.HasPrefix(settings.Region, "cn-"):
		domain = "amazonaws.com.cn"
	case strings.HasPrefix(settings.Region, "eusc-"):
		domain = "amazonaws.eu"
	}
	return "https://" + service + "." + settings.Region + "." + domain
}

// sign signs a request with Signature Version 4.
func (a *account) sign(req *http.Request, body []byte) error {
	ctx := req.Context()
	credentials, err := a.credentials.Retrieve(ctx)
	if err != nil {
		return noCredentials(ctx, err)
	}
	sum := sha256.Sum256(body)
	return a.signer.SignHTTP(ctx, credentials, req, hex.EncodeToString(sum[:]), "bedrock", a.region, time.Now())
}

func noCredentials(ctx context.Context, err error) error {
	// The error may repeat the output of a credential_process.
	e := &fault.Error{
		Code: sluicev1.CodeAuthRequired, Cause: fault.Quoted(err),
		Detail: "no AWS credentials were found, or they have expired; give the process a role, a profile or keys, " +
			"or set " + tokenVariable,
	}
	res, answered := errors.AsType[*smithyhttp.ResponseError](err)
	switch {
	case ctx.Err() != nil:
		e.Code, e.Detail = sluicev1.CodeUpstreamTimeout, "its AWS credentials did not come in time"
	case answered && res.HTTPStatusCode() >= http.StatusInternalServerError:
		e.Code, e.Detail = sluicev1.CodeUpstreamUnavailable, "the source of its AWS credentials is unavailable"
	}
	return e
}
