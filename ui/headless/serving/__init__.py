"""What RPC and ACP share: the two front ends that another program drives."""
