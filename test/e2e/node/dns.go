package node

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// AddHost makes pods resolve a name to IP, so that a test can serve in place of a site outside the cluster.
func (n *Node) AddHost(host string) { n.hosts.Store(host+".", true) }

func (n *Node) startDNS(ctx context.Context) error {
	socket, err := net.ListenPacket("udp", IP+":53")
	if err != nil {
		return err
	}
	go func() {
		for {
			packet := make([]byte, 512)
			size, client, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			go func() {
				if reply, err := n.answer(ctx, packet[:size]); err == nil {
					_, _ = socket.WriteTo(reply, client) // a client that gets no answer asks again
				}
			}()
		}
	}()
	return nil
}

func (n *Node) answer(ctx context.Context, query []byte) ([]byte, error) {
	var message dnsmessage.Message
	if err := message.Unpack(query); err != nil {
		return nil, err
	}
	message.Response, message.Authoritative, message.RecursionAvailable, message.Additionals = true, true, true, nil
	for _, question := range message.Questions {
		addresses := n.lookUp(ctx, strings.ToLower(question.Name.String()))
		if len(addresses) == 0 {
			message.RCode = dnsmessage.RCodeNameError
		}
		if question.Type != dnsmessage.TypeA {
			continue
		}
		for _, address := range addresses {
			message.Answers = append(message.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: netip.MustParseAddr(address).As4()},
			})
		}
	}
	return message.Pack()
}

// lookUp resolves added hosts and [HOSTNAME.]SERVICE.NAMESPACE.svc.cluster.local.
func (n *Node) lookUp(ctx context.Context, host string) (addresses []string) {
	if _, added := n.hosts.Load(host); added {
		return []string{IP}
	}
	host, inCluster := strings.CutSuffix(host, ".svc.cluster.local.")
	labels := strings.Split(host, ".")
	if !inCluster || len(labels) < 2 || len(labels) > 3 {
		return nil
	}
	slices.Reverse(labels)
	namespace, serviceName, hostname := labels[0], labels[1], strings.Join(labels[2:], "")
	service, err := n.client.CoreV1().Services(namespace).Get(ctx, serviceName, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	if hostname == "" && service.Spec.ClusterIP != corev1.ClusterIPNone {
		return service.Spec.ClusterIPs
	}
	list, err := n.client.DiscoveryV1().EndpointSlices(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: discoveryv1.LabelServiceName + "=" + serviceName,
	})
	if err != nil {
		return nil
	}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) && (hostname == "" || hostname == ptr.Deref(endpoint.Hostname, "")) {
				addresses = append(addresses, endpoint.Addresses...)
			}
		}
	}
	return addresses
}
