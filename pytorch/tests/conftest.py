import pytest
import rlf_torch
import torch


@pytest.fixture(scope="session")
def steerer():
    return rlf_torch.load("sd-vae")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
