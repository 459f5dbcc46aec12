// Image packs Linux programs, one for each processor, as a container image. 'make image' runs it.
// It is a module of its own, so that Sluice does not depend on what it uses.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type options struct {
	name, archive, push, version string
	programs                     []string
}

func main() {
	var o options
	flag.StringVar(&o.name, "name", "sluice:dev", "the image's `NAME` in the archive")
	flag.StringVar(&o.archive, "archive", "", "write an OCI archive to this `FILE`")
	flag.StringVar(&o.push, "push", "", "push to `REGISTRY/NAME:TAG`, and write no archive")
	flag.StringVar(&o.version, "version", "", "the `VERSION`, if it is not the one that Go has recorded")
	flag.Parse()
	o.programs = flag.Args()
	said, err := run(o)
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Println(said)
}

func run(o options) (string, error) {
	tag, err := o.tag()
	if err != nil {
		return "", err
	}
	index, err := pack(o.programs, o.version)
	if err != nil {
		return "", err
	}
	digest, err := index.Digest()
	if err != nil {
		return "", err
	}
	if o.push != "" {
		err = remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
		return fmt.Sprintf("Pushed %s@%s", o.push, digest), err
	}
	return fmt.Sprintf("Wrote %s@%s to %s", o.name, digest, o.archive), writeArchive(o.archive, tag, index)
}

func (o options) tag() (name.Tag, error) {
	if o.push != "" {
		// A short name would mean Docker Hub, which the user has not named.
		tag, err := name.NewTag(o.push, name.StrictValidation)
		if err != nil {
			return tag, fmt.Errorf("push to a name such as registry.example.com/sluice:1, not %q: %w", o.push, err)
		}
		return tag, nil
	}
	if o.archive == "" {
		return name.Tag{}, errors.New("give -archive or -push")
	}
	return name.NewTag(o.name)
}
